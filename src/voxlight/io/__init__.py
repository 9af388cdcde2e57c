"""Reading and writing of images and tables."""
