"""All that knows SONiC."""
