"""What annotation tools write, read as boxes by frame.

No library does this for us. datumaro and supervision bring OpenCV. globox must be told each file's
format and the size of YOLO's pictures, and lacks Label Studio's JSON, turned boxes and most shapes.
"""
