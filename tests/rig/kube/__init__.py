"""A real Kubernetes of one node, sealed in namespaces of its own. Tests use `cluster.Cluster`."""
