"""Switch chips, RDMA NICs, links and a virtual clock. Knows nothing of YAML, SONiC or namespaces."""
