from probe_model import PROBE

from tqa_lib import Row, Study, main

if __name__ == "__main__":
    main(Study("probe", PROBE, [Row("base", "Base")], seeds=1))
