"""The Python API. `atomatic_wf` exports its public names."""
