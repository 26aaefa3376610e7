import fabric
