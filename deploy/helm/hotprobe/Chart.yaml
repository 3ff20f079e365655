apiVersion: v2
name: hotprobe
description: Profiles every .NET and PHP pod of a cluster, with no change to any of them
version: 0.2.0
appVersion: 0.2.0
