#!/usr/bin/env -S bash -e
cat > generated.sh <<END
#!/bin/sh
END
