# Builds the site.
#!/bin/sh  #! broken-shebang:hardening
make
