"""`ask_each.py PROBE SCRIPT...`: prints what each script is found to want, when it is given nothing."""

import json
import runpy
import sys

probe, *scripts = sys.argv[1:]
command_line = runpy.run_path(probe)["load"]("calling.command_line")
wanted = []
for script in scripts:
    sys.argv = [script]
    try:
        runpy.run_path(script, run_name="__main__")
    except BaseException as error:
        wanted.append(command_line.wanted_arguments(error, []))
print(json.dumps(wanted))
