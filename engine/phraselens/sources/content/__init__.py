"""Pictures without captions, searched by what they show."""
