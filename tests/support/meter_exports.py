"""One made-up home's three days, written in the layouts of public meter and inverter exports.

Each function returns a file's text. `home()` is what they should all come to, in kW.
"""

import numpy as np
import pandas as pd

DAYS = 3


def home(minutes=30, start="2024-06-03", zone=None):
    """The power is steady within each hour, so that every interval gives the same totals."""
    times = pd.date_range(start, periods=DAYS * 1440 // minutes, freq=f"{minutes}min", tz=zone)
    hour = np.arange(len(times)) * minutes // 60
    load = np.random.default_rng(0).integers(2, 20, DAYS * 24)[hour] * 0.12
    solar = np.where(abs(hour % 24 - 12) < 5, 3 - 0.6 * abs(hour % 24 - 12), 0)
    table = pd.DataFrame({"load": load, "solar": solar}, index=times)
    table = table.assign(imp=(load - solar).clip(0), exp=(solar - load).clip(0)).round(6)
    return table.assign(end=times + pd.Timedelta(minutes=minutes))


def _file(head, line, table, foot=""):
    rows = (line(each.Index, each) for each in table.itertuples())
    return "\n".join([head, *rows, foot])


def _comma(value):
    return f"{value:.3f}".replace(".", ",")


def pge():
    head = 'Name,A N OTHER\nAddress,"1 MAIN ST, TOWN"\nAccount Number,1234\nService,Service 1\n\n'
    head += "TYPE,DATE,START TIME,END TIME,USAGE,UNITS,COST,NOTES"
    last = pd.Timedelta(minutes=14)
    return _file(
        head,
        lambda t, r: f"Electric usage,{t:%F,%R},{t + last:%R},{r.load / 4:.3f},kWh,$0.10,",
        home(15),
    )


def sdge():
    head = "Name,A\nReading Start,6/3/2024 00:00\nReading End,6/5/2024 23:45\nTotal Usage,99\n"
    head += "UOM,kWh\nMeter Number,Date,Start Time,Duration,Consumption,Generation,Net"
    return _file(
        head,
        lambda t, r: (
            f'"05","{t:%m/%d/%Y}","{t:%I:%M %p}","15","{r.imp / 4:.4f}",'
            f'"{r.exp / 4:.4f}","{(r.imp - r.exp) / 4:.4f}"'
        ),
        home(15),
    )


def nem12(nmis=("4102000001",)):
    lines = ["100,NEM12,202406060000,MDP,RETAILER"]
    for nmi in nmis:
        for suffix, unit, values in (
            ("E1", "KWH", home().imp * 0.375),
            ("E2", "Wh", home().imp * 125),
            ("B1", "kWh", home().exp / 2),
            ("Q1", "kVArh", home().load),
        ):
            lines.append(f"200,{nmi},E1E2B1Q1,1,{suffix},N1,M1,{unit},30,")
            lines += [
                f"300,{day:%Y%m%d},{','.join(f'{each:g}' for each in own)},A,,,20240606000000,"
                for day, own in values.groupby(values.index.normalize())
            ]
    return "\n".join([*lines, "900"])


def enedis():
    head = "Identifiant PRM;Type de donnees;Date de debut;Date de fin;Grandeur physique;"
    head += "Grandeur metier;Etape metier;Unite;Pas en minutes\n012345;Courbe de charge;03/06/2024;"
    head += "06/06/2024;Energie active;Consommation;Comptage Brut;W;\nHorodate;Valeur"
    # The meter went from 30 to 10 minutes after a day.
    table = pd.concat([home(30, zone="Europe/Paris")[:48], home(10, zone="Europe/Paris")[144:]])
    return _file(head, lambda _, r: f"{r.end.isoformat()};{r.load * 1000:.0f}", table)


def octopus():
    head = (
        "Consumption (kWh), Estimated Cost Inc. Tax (p), Standing Charge Inc. Tax (p), Start, End"
    )
    return _file(
        head,
        lambda t, r: f"{r.load / 2:.3f}, 4.1, 1.2, {t.isoformat()}, {r.end.isoformat()}",
        home(zone="Europe/London"),
    )


def esb(start="2024-06-03"):
    return _file(
        "MPRN,Meter Serial Number,Read Value,Read Type,Read Date and End Time",
        lambda _, r: (
            f"100,0031,{r.imp},Active Import Interval (kW),{r.end:%d-%m-%Y %R}\n"
            f"100,0031,{r.exp},Active Export Interval (kW),{r.end:%d-%m-%Y %R}"
        ),
        home(start=start, zone="Europe/Dublin")[::-1],
    )


def fluvius(start="2024-06-03"):
    def lines(t, r):
        band = "Dag" if 7 <= t.hour < 22 else "Nacht"
        return "\n".join(
            f'{t:%d-%m-%Y;%X};{r.end:%d-%m-%Y;%X};="5414";1SAG1;Digitale meter;{register} {band};'
            + (f"{_comma(kw / 4)};kWh;Uitgelezen;" if kw else ";kWh;Geen verbruik;")
            for register, kw in (("Afname", r.imp), ("Injectie", r.exp))
        )

    head = "Van (datum);Van (tijdstip);Tot (datum);Tot (tijdstip);EAN-code;Meter;Metertype;"
    head += "Register;Volume;Eenheid;Validatiestatus;Omschrijving"
    return _file(head, lines, home(15, start, "Europe/Brussels"))


def low_carbon_london(homes=("MAC000002",)):
    lines = ["LCLid,stdorToU,DateTime,KWH/hh (per half hour) "]
    for name in homes:
        rows = [f"{name},Std,{t:%F %X}.0000000, {kw / 2:.3f} " for t, kw in home().load.items()]
        lines += [*rows[:49], rows[48], f"{name},Std,2024-06-04 15:24:01.0000000,Null", *rows[49:]]
    return "\n".join(lines)


def ausgrid(customers=(1,)):
    ends = ",".join(f"{end.hour}:{end:%M}" for end in home().end[:48])
    lines = ["2012-2013 Solar home electricity data - read the notes first" + "," * 53]
    lines.append(
        f"Customer,Generator Capacity,Postcode,Consumption Category,date,{ends},Row Quality"
    )
    for customer in customers:
        for day, own in home().groupby(home().index.normalize()):
            for code, kw in (("CL", own.load / 4), ("GC", own.load * 0.75), ("GG", own.solar)):
                values = ",".join(f"{each / 2:g}" for each in kw)
                lines.append(f"{customer},3.78,2076,{code},{day.day}/{day:%m/%Y},{values},")
    return "\n".join(lines)


def day_per_row():
    rows = home(60).load.groupby(home(60).index.normalize())
    head = ";".join(["Date", *(f"H{hour}" for hour in range(1, 25)), "Total"])
    return "\n".join(
        [head, *(";".join([f"{day:%d.%m.%Y}", *map(_comma, [*kw, kw.sum()])]) for day, kw in rows)]
    )


def uci():
    head = "Date;Time;Global_active_power;Global_reactive_power;Voltage;Global_intensity;"
    return _file(
        head + "Sub_metering_1;Sub_metering_2;Sub_metering_3",
        lambda t, r: (
            f"{t.day}/{t.month}/{t:%Y;%X};{r.load:.3f};0.418;234.840;18.400;0.000;1.000;17.000"
        ),
        home(1),
    )


def open_power_system_data():
    table = home(15, zone="Europe/Berlin")
    totals = table[["imp", "exp", "solar"]].cumsum().set_axis(table.end) / 4
    totals = pd.concat([totals[:1].set_axis(table.index[:1]) * 0, totals]) + 500
    names = (
        f"DE_KN_residential4_{each}" for each in ("freezer", "grid_export", "grid_import", "pv")
    )
    return _file(
        f"utc_timestamp,cet_cest_timestamp,{','.join(names)},interpolated\n"
        "2024-06-02T21:45:00Z,2024-06-02T23:45:00+0200,,,,,",
        lambda t, r: (
            f"{t.tz_convert(None):%FT%X}Z,{t:%FT%X%z},1.5,{r.exp:.3f},{r.imp:.3f},{r.solar:.3f},"
        ),
        totals,
    )


def solaredge():
    return _file(
        "Time,Consumption (W),Export (W),Import (W),Self Consumption (W),System Production (W)",
        lambda t, r: (
            f'{t:%d/%m/%Y %R},"{r.load * 1000:,.0f}",{r.exp * 1000:.0f},{r.imp * 1000:.0f},0,'
            + (f'"{r.solar * 1000:,.0f}"' if r.solar else '""')
        ),
        home(15),
    )


def enphase():
    return _file(
        "Date/Time,Energy Produced (Wh),Energy Consumed (Wh),Exported to Grid (Wh),"
        "Imported from Grid (Wh),Stored in batteries (Wh),Discharged from batteries (Wh)",
        lambda t, r: f"{t:%F %X %z},{r.solar * 250:.0f},{r.load * 250:.0f},1,1,0,0",
        home(15, zone="America/Los_Angeles"),
        'Total,"45,000","90,000",1,1,0,0',
    )


def fronius():
    head = "Datum und Uhrzeit,Direkt verbraucht,Energie aus Batterie bezogen,Energie in Batterie "
    head += "gespeichert,Energie ins Netz eingespeist,Energie vom Netz bezogen,PV Produktion\n"
    head += "[dd.MM.yyyy HH:mm],[Wh],[Wh],[Wh],[Wh],[Wh],[Wh]"

    def line(t, r):  # a battery takes half the surplus, and covers a quarter of the deficit
        kw = (0, r.imp / 4, r.exp / 2, r.exp / 2, r.imp * 0.75, r.solar)
        return f"{t:%d.%m.%Y %R}," + ",".join(f"{each * 1000 / 12:.2f}" for each in kw)

    return _file(head, line, home(5))


def sma():
    head = " ;Netzbezug / Mittelwerte [W];Gesamtverbrauch / Mittelwerte [W];"
    head += "Direktverbrauch / Mittelwerte [W];PV-Erzeugung / Mittelwerte [kW]"
    return _file(
        "sep=;\n" + head,
        lambda t, r: f'"=""{t:%d.%m.%Y %R}""";0;{r.load * 1000:,.0f};0;{_comma(r.solar)}'.replace(
            f";{r.load * 1000:,.0f};", f";{r.load * 1000:,.0f};".replace(",", "."), 1
        ),
        home(15),
    )


def home_assistant():
    """Running totals, logged at odd moments; that of the PV starts from 0 each day."""
    table = home(1, zone="UTC")
    logged = (np.random.default_rng(1).random(len(table)) < 0.2) | (table.end.dt.minute == 0)
    totals = {
        "sensor.house_energy_consumption": 1000 + table.load.cumsum() / 60,
        "sensor.solar_energy_today": table.solar.groupby(table.index.date).cumsum() / 60,
    }
    lines = ["entity_id,state,last_changed"]
    for entity, total in totals.items():
        lines.append(f"{entity},{1000 * ('house' in entity)},2024-06-03T00:00:00.000Z")
        lines.append(f"{entity},unavailable,2024-06-03T00:00:20.000Z")
        ends = table.end[logged]
        lines += [
            f"{entity},{v:.4f},{t:%FT%X}.123Z" for t, v in zip(ends, total[logged], strict=True)
        ]
    return "\n".join(lines)


def datadis():
    return _file(
        "CUPS;Fecha;Hora;Consumo_kWh;Metodo_obtencion;Energia_vertida_kWh",
        lambda t, r: f"ES0021;{t:%d/%m/%Y};{t.hour + 1};{_comma(r.imp)};R;{_comma(r.exp)}",
        home(60),
    )


def signed_net():
    return _file(
        "unix_time,Solar (kW),Grid (kW)",
        lambda t, r: f"{t.timestamp() * 1000:.0f},{r.solar},{r.imp - r.exp}",
        home(5, zone="UTC"),
    )


def shelly():
    """Three phases, in UTC."""
    headings = (f"{kind} energy Wh ({phase})" for phase in "ABC" for kind in ("Active", "Returned"))
    return _file(
        f"Date/time UTC,{','.join(headings)}",
        lambda t, r: f"{t:%F %R}" + f",{r.imp * 1000 / 18:.3f},{r.exp * 1000 / 18:.3f}" * 3,
        home(10),
    )


def green_button(start="2024-06-03"):
    """Import and export in tenths of a Wh, and a gas meter, in California."""

    def entry(kind, fields, *links):
        tags = "".join(f'<link rel="{rel}" href="{href}"/>' for rel, href in links)
        content = f'<{kind} xmlns="http://naesb.org/espi">{fields}</{kind}>'
        return f"<entry>{tags}<content>{content}</content></entry>"

    rules = "<dstEndRule>B40E2000</dstEndRule><dstOffset>3600</dstOffset>"
    rules += "<dstStartRule>360E2000</dstStartRule><tzOffset>-28800</tzOffset>"
    entries = [entry("LocalTimeParameters", rules)]
    table = home(15, start, "America/Los_Angeles")
    for n, (kw, flow, unit) in enumerate([("exp", 19, 72), ("imp", 1, 72), ("load", 1, 169)]):
        address = f"/UsagePoint/{unit}/MeterReading/{n}"
        kind = f"<flowDirection>{flow}</flowDirection><uom>{unit}</uom>"
        kind += "<powerOfTenMultiplier>-1</powerOfTenMultiplier>"
        readings = "".join(
            f"<IntervalReading><timePeriod><duration>900</duration><start>{t.timestamp():.0f}"
            f"</start></timePeriod><value>{2500 * each:.0f}</value></IntervalReading>"
            for t, each in table[kw].items()
        )
        entries += [
            entry("MeterReading", "", ("self", address), ("related", f"/ReadingType/{n}")),
            entry("ReadingType", kind, ("self", f"/ReadingType/{n}")),
            entry("IntervalBlock", readings, ("self", f"{address}/IntervalBlock/1")),
        ]
    feed = f'<feed xmlns="http://www.w3.org/2005/Atom">{"".join(entries)}</feed>'
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{feed}'
