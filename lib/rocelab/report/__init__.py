"""Results for people and for Wireshark."""
