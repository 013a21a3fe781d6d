"""The files that describe a lab to containerlab, FRR and SONiC."""
