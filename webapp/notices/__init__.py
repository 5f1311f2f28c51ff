"""What is waiting for someone to act, as banners and by email."""
