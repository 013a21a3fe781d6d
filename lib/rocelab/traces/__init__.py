"""Other tools' records of real jobs, as workloads."""
