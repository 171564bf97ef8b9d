"""`dpk diff`: how two outputs differ."""
