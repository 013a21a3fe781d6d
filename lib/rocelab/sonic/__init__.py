"""SONiC's QoS tables: writing them for a chip, and reading them into switch settings."""
