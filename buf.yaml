version: v2
modules:
  - path: protos
lint:
  use:
    - STANDARD
    - COMMENTS
breaking:
  use:
    - FILE
  except:
    # released.binpb lacks this option, although the released Java classes have these names.
    - FILE_SAME_JAVA_OUTER_CLASSNAME
