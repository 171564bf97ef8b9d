name: posts
steps:
  - documents
  - ./opted_out.py:OptedOut: {authors: authors.txt}
