# Tests of the analyser and the recorder's parts, on synthetic input.
