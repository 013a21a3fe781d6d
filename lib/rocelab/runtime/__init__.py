"""Live mode: namespaces, veth wires and FRR."""
