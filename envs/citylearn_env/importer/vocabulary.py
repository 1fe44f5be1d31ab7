"""Recognise a column's role from its heading, in the languages of the common exports."""

import re

# Each role, and the kind of file that it belongs to.
ROLES = {
    **dict.fromkeys(("load", "solar", "import", "export", "net", "charge", "discharge"), "meter"),
    **dict.fromkeys(("price", "export_price"), "prices"),
    "carbon": "carbon",
    **dict.fromkeys(("temperature", "humidity", "diffuse", "direct"), "weather"),
}
CONSUMPTION = ("load", "import", "net")


def _words(alternatives: str) -> re.Pattern[str]:
    """A pattern that matches any of these as whole words of a normalised heading."""
    return re.compile(rf"(?<![^_])(?:{'|'.join(alternatives.split())})(?![^_])")


_CONSUMED = (
    r"load consum(?:ption|ed|o) (?:general)?usage used? demand \w*verbrauch verbruik last "
    r"consomm(?:ation|ee) forbrug forbrukning"
)
_GRID = "(?:the_)?(?:grid|netz?|network|reseau|red)"
# The first that fits decides, so `grid consumption` is an import and `solar export` an export.
_METER_WORDS = {
    "discharge": _words(
        r"(?:battery_)?discharg(?:e|ed|ing)(?:_from_batter\w+)? from_(?:the_)?battery "
        r"(?:batterie_?)?entladung aus_batterie_bezogen"
    ),
    "charge": _words(
        r"battery_charg(?:e|ed|ing) charg(?:e|ed|ing)_(?:to_)?battery (?:stored_in|to)_batter\w+ "
        r"batterie_?ladung in_batterie_gespeichert"
    ),
    "export": _words(
        rf"(?:solar_|pv_)?(?:export(?:ed|s|acion)?|feed_?in|fed_in(?:to)?) (?:to|into|ins)_{_GRID} "
        r"\w*einspeisung eingespeist inject(?:ie|ion|ee) teruglevering returned received sold "
        r"surplus vertid[ao] excedentes? immessa as(?=_kwh) (?:1_[01]_)?2_(?:8|29)_\d"
    ),
    "import": _words(
        rf"import(?:ed|s|acion)? (?:consum\w+_)?(?:from|vom)_{_GRID} \w*bezug bezogen afname "
        r"offtake levering (?:grid|external)_(?:energy_)?(?:consumption|supply|usage) purchased? "
        r"delivered bought soutir(?:age|ee) prelevata ae(?=_kwh) (?:1_[01]_)?1_(?:8|29)_\d"
    ),
    "net": _words(rf"net(?:_(?:{'|'.join(_CONSUMED.split())}))? grid"),
    "solar": _words(
        r"solar pv photovoltaics? gen(?:erat(?:ion|ed))? produc(?:tion|ed|tie|cion) "
        r"\w*erzeugung \w*ertrag produktion produzione yield opwek(?:king)? generacion"
    ),
    "load": _words(rf"{_CONSUMED} ^(?:home|house|haus)(?=_k?wh?$)"),
}
# Headings with these words are not a building's whole, measured energy or power.
_OTHER_QUANTITY = _words(
    r"reactive? reactief blind\w* apparent k?varh? k?vah? volt(?:age|s)? amps? intensity factor "
    r"costs? kosten eur gbp usd aud chf pence cents co2 carbon temp(?:erature)? gas water therms "
    r"self(?:consumption)? eigenverbrauch direkt(?:verbrauch)? direct(?:ly)? autoconsom\w+ sub "
    r"forecast\w* prognose expected max(?:imum)? min(?:imum)?(?<!\d_min) percent\w* pct ratio soc "
    r"irradian\w+ radiation m2 status quality code category type id"
)
_GENERIC = _words(
    r"values? valeur valor[e]? wert messwert waarde volume amount quantity menge state reading "
    r"read energy energie energia power puissance leistung vermogen electricity [km]?wh?"
)
_FILLER = _words(
    r"total gesamt overall gross site home house(?:hold)? building system electric(?:al|ity)? "
    r"active? global mean average avg values? interval meter(?:ed)? in of the ac inverter per "
    r"cumulative hh half hour(?:ly)? h \d+_?min(?:utes?)? watts? kilo\w+ register index sensor "
    r"net grid amount used sent real wirk\w+ mittelwerte? zahlerstand meterstand"
)
# Columns that differ only in these words are parts of one quantity.
_PART = _words(
    r"day night dag nacht (?:on_|off_?|mid_)?peak shoulder normal low high dal piek hp hc ht nt "
    r"[tl][1-4] (?:rate|tariff?|tarief|phase|fase)_?[1-4] controlled general "
    r"phase_[abc] (?<=energy_wh_)[abc]"
)
_PRICE = _words(
    r"pric(?:e|es|ing) \w*preis prix prijs precio prezzo \w*pris unit_rate rate rrp lb?mp"
)
_PER_KWH = re.compile(r"(?:per|eur|gbp|usd|aud|chf|ct|cents|p|c)_[km]wh(?:_|$)")
_SOLD = _words(
    r"exports? feed_?in sell(?:ing)? outgoing einspeise\w* injecti(?:e|on) teruglever\w*"
)
_CARBON = _words(r"carbon g?co2\w* emissions?")
_WEATHER = {
    "temperature": _words(r"temp(?:eratur[e]?)? t2m"),
    "humidity": _words("humidity rh"),
    "diffuse": _words("diffuse dhi"),
    "direct": _words("direct dni"),
}

STARTING = _words(r"\w*start\w* from begin\w* von van debut inicio")
ENDING = _words(r"(?:interval|period)?end(?:ing|s|e|time)? to until tot bis fin einde")
UTC = re.compile(r"(?<![^_])(?:utc|gmt)(?!_\d)(?![^_])")
TIME_WORDS = _words(
    r"\w*time\w* \w*date day tstp horodate datum \w*zeit\w* tijd\w* heure fecha hora hours? "
    r"start from unix epoch ts"
)
IDENTITY = _words(
    r"customer lclid household building site premises? nmi mprn mpan ean prm pod cups meter account"
)
# Headings of Ausgrid, Octopus, AEMO and the American markets, which carry no role or no unit.
KNOWN_CODES = {
    "gc": "general_load_kwh",
    "cl": "controlled_load_kwh",
    "gg": "solar_kwh",
    **dict.fromkeys(("rrp", "lmp", "settlement_point_price", "total_lmp_da"), "price_per_mwh"),
    "value_inc_vat": "price_inc_vat_p_per_kwh",
    "value_exc_vat": "price_exc_vat_p_per_kwh",
}


def role_of(name: str, kind: str = "meter") -> str | None:
    """A column's role in a file of this kind, from its normalised heading."""
    if kind == "weather":
        return next((role for role, words in _WEATHER.items() if words.search(name)), None)
    if _CARBON.search(name):
        return "carbon"
    is_no_price = re.search(r"rate_(?:\d|type)|(?:self|consumption)_\w*rate|total", name)
    if _PER_KWH.search(name) or (_PRICE.search(name) and not is_no_price):
        return "export_price" if _SOLD.search(name) else "price"
    if _OTHER_QUANTITY.search(name):
        return None
    role = next((role for role, words in _METER_WORDS.items() if words.search(name)), None)
    if role in ("net", "solar") and _METER_WORDS["solar"].search(name):
        return None if _METER_WORDS["load"].search(name) else "solar"  # 'consumed from solar'
    return role


def is_generic(name: str) -> bool:
    """Whether a heading says no more than 'value', 'energy' or a unit."""
    return bool(_GENERIC.search(name)) and not _OTHER_QUANTITY.search(name) and not role_of(name)


def is_plain(name: str) -> bool:
    """Whether a heading names a role and nothing else, unlike 'heat pump consumption'."""
    return not qualifiers_of(name)


def is_part(name: str) -> bool:
    """Whether a heading names one tariff band or one phase."""
    return bool(_PART.search(name))


def qualifiers_of(name: str) -> str:
    """What remains of the name without its role, tariff band, phase and unit."""
    for words in (_PART, *_METER_WORDS.values(), _GENERIC, _FILLER):
        name = words.sub("", name)
    return "_".join(filter(None, name.split("_")))
