"""What annotation tools write, read as boxes by frame.

No library does this for us. datumaro and supervision bring OpenCV; globox must be told each file's
format, and knows neither an export's layout and splits nor its renamed pictures.
"""
