"""Evidence-memory QA ("Explain by Evidence")."""
