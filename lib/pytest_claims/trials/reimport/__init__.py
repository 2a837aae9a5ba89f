"""What keeps a new interpreter from doing harm when it imports the project a second time."""
