"""Experience: what each task of a session taught."""
