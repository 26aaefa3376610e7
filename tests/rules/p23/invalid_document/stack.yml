name: !Ref Bucket
---
ports: &ports [1]
copy: *ports
