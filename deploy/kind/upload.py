"""Copies a folder's zips to the input of the recipe `code`. up.sh runs it in the code location's pod."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import boto3

bucket, s3 = os.environ["DPK_DATA"].removeprefix("s3://"), boto3.client("s3")
with suppress(s3.exceptions.BucketAlreadyExists, s3.exceptions.BucketAlreadyOwnedByYou):
    s3.create_bucket(Bucket=bucket)
for path in Path(sys.argv[1]).glob("*.zip"):
    s3.upload_file(str(path), bucket, f"code/input/{path.name}")
