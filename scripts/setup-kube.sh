# shellcheck shell=bash disable=SC2154
# The cluster of the Kubernetes tests, for setup.sh, which reads this file and defines the functions used here.

readonly KUBERNETES=1.34.3 ETCD=3.4.16 HELM=4.2.0

install_kubernetes() {
  local parts=(kubernetes-{server,node,client}"=$KUBERNETES" "etcd=$ETCD" "kubernetes-helm=$HELM")
  from_conda_forge "${parts[*]}" "$1"
}

# Installed, containerd would start as a service.
unpack_container_runtime() {
  mkdir -p "$1"
  (cd "$1" && apt-get -qq -o "APT::Sandbox::User=$(id -un)" download containerd containernetworking-plugins catatonit)
  unpack_all_in "$1"
}

kubernetes_for_tests() {
  debian_packages runc iproute2 iptables openssl python3-yaml
  can_have "Kubernetes and Helm" || return 0
  cached "kubernetes-$KUBERNETES" install_kubernetes
  cached container-runtime unpack_container_runtime
}
