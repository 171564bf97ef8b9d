steps:
  - ./subtitles.py:Subtitles
  - ./openings.py:Openings
  - ./lines.py:Lines
