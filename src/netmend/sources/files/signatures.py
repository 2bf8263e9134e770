"""How the output of each monitoring tool begins, since its file's name seldom says."""

import re

SIGNATURE_BYTES = 8192
_SIGNATURES = {
    "rrd": rb"RRD\0|\s*<.{0,400}(?<=[>\s])<rrd>|\s*<rrd>",
    "xport": rb"\s*(<.{0,200})?<xport>|\s*\{.{0,200}\bmeta\W{1,4}\s*\{[^}]*\blegend\b",
    "fetch": rb"\s*\w[ \w-]*(\r\n|\r|\n) *(\r\n|\r|\n) *\d+:( +([-+.,\de]+|-?nan|-?inf))+\s",
    "mrtg": rb"\s*\d{9,10} \S+ \S+ *[\r\n]+(\d{9,10}( -?\d+){4} *[\r\n]+){2}",
    "graphite": rb'\s*\[\s*\{.*?"datapoints"\s*:\s*\[\s*[\[\]]',
    "prometheus": rb'\s*[\[{].*?("(resultType|errorType)"\s*:|\}\s*,\s*"values"\s*:\s*\[\s*\[)',
    "influxdb": rb"#(group|datatype|default),|,result,table,",
}


def format_by_signature(data: bytes) -> str | None:
    start = data[:SIGNATURE_BYTES].removeprefix(b"\xef\xbb\xbf")
    flags = re.DOTALL | re.IGNORECASE
    return next((kind for kind, rule in _SIGNATURES.items() if re.match(rule, start, flags)), None)
