"""Whether draws represent their posterior."""
