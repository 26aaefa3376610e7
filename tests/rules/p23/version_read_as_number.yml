python:
  - 3.9
  - 3.10  #! version-read-as-number
python-version: [3.9, 3.10]  #! version-read-as-number
ruby: '3.9, 3.10'  # 3.10
version: 1.10.2
go-version: ">= 1.20"
