"""Present results as text, HTML and a notebook. The prose is in templates/."""
