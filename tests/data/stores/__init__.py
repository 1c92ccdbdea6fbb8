"""What earlier versions wrote, named after each one's last migration. None is ever edited."""
