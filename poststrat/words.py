"""What publishers call the rows and columns that are not options. Names only break ties."""

import re
from collections.abc import Iterable
from functools import lru_cache

from poststrat import labels


def _words(text: str) -> re.Pattern[str]:
    """Any of these as whole words. `_` joins two, `*` is any ending, and `^` and `$` are ends."""
    choices = "|".join(text.split()).replace("_", " ?").replace("*", r"\w*")
    return re.compile(rf"(?<!\w)({choices})(?!\w)")


TOTAL = _words(
    """(grand|sub)?_total(s|e|es|i|t)? totaux totaal totais ^tot$ ^tot_(votes?|pop|vap) ^sum$ ^summe
    (ins)?gesamt gesamt(summe|ergebnis|zahl|stimmen) zwischensumme ogółem łącznie celkem összesen
    yhteensä ^i_alt$ toplam jumlah итого всего всього усього общо σύνολο סה_כ المجموع 合計 合计
    总计 總計 ^計$ 小計 합계 소계 ^계$"""
)
# These are also parties and places, so they count only where the sums agree.
ALL = _words(
    """^all$ ^all_(ages|persons|people|usual|categories|adults|residents|precincts|districts|areas)
    ^both(_sexes)?$ ^overall ^persons$ ^alle$ ^tous$ ^todos$ ^tutti$ ^(nation|state|county)wide
    ^summ?a$ ^somme$ ^zusammen$ ^ensemble$ ^razem$ ^spolu$ ^kokku$ ^ukupno$ ^skupaj$"""
)
BALLOTS = _words(
    """^valid$ valid_(votes?|ballots?) ballots? votes_cast ^turnout$ ^voters$ gültige*
    gueltige* ^wähler ^waehler votants exprimés votantes v[áa]lidos votanti ^valid[ei]$ geldige*
    opkomst ^giltiga röstande ważnych ważne platné érvényes כשרים מצביעים 投票者数 有効票 투표수"""
)
ELECTORATE = _words(
    """electorate electors (registered|eligible|reg|enrolled)_voters? ^registered$ ^registration$
    ^eligible$ ^enrol(l?ment|led)$ wahlberechtigte* stimmberechtigte* inscrits électeurs ^censo
    electores inscritos padrón eleitor(es|ado) ^aptos$ elettori iscritti kiesgerechtigden
    röstberättigade stemmeberettigede äänioikeutet* uprawnion* voliči választópolgár* seçmen
    избирател* виборц* בזב 有権者* 선거인* 選舉人*"""
)
SHARE = _words(
    "% pct percent* perc shares? proportion turnout prozent anteil pourcentage porcentaje"
)
CODE = _words(
    """ids? ^objectid$ ^fid$ \\w*fips* geoid* codes? c[óo]digo codice ^kod teryt ^ags$ ^nr$ _nr$
    \\w*nummer ^number$ (precinct|ward|station|district|box|table)_(no|number) ^zip$ year
    jahr année año rok ^date$ ^round$ ^lat(itude)?$ ^lon(gitude)?$ ^lng$ סמל"""
)
SPOILT = _words(
    """invalid* spoil(t|ed) rejected informal ^blanks?$ blank_(votes?|ballots?) ^void$ ^null$
    (over|under)_votes? ungültig* ungueltig* ^blancs?$ ^nuls?$ blancs_et_nuls nulos en_blanco
    ^blancos$ ^brancos$ bianche nulle ongeldig* ^blanco$ ogiltiga ^blanka$ nieważn* neplatné
    érvénytelen недействительн* פסולים 無効* 무효*"""
)
NON_VOTING = _words(
    """(did|would|will|do)_not_vote (didn|wouldn|won)_t_vote ^dnv$ ^wnv$ non_vot(ers?|ing|e)
    not_vot(ed|ing) ^no_vote$ ^abstain* ^absten[tc]i* ^abstenção$ ^astenuti$ nicht_w(ä|ae)hler*
    niet_(gestemd|stemmers) ^exhausted$ exhausted_ballots ^ineligible$ ^too_young$"""
)
GROUP = _words(
    """whites? blacks? african_american hispanics? latin[oax]s? asians? natives? indian ^nh_.*
    non_?white minorit(y|ies) c?vap ^m[āa]ori$ ^(wo)?men$ ^(fe)?males?$ hombres mujeres hommes
    femmes männer frauen uomini donne maschi femmine aged? years ^\\d\\d?_(to_)?\\d{2,3}$
    (under|over)_\\d\\d catholics? protestants? graduates? degree"""
)
ANSWER = _words(
    "^yes ^no$ ^for$ ^against$ ^ja$ ^nein$ ^nee$ ^oui$ ^non$ ^s[íìi]$ ^true$ ^false$ ^tak$ ^nie$"
)
CATCH_ALL = _words(
    """^(all_)?others?$ ^other_(parties|party|candidates?) ^oth$ ^otr[oa]s$ ^outr[oa]s$ ^autres?$
    ^sonstige ^andere$ ^übrige$ ^altri$ ^overige?$ ^övriga ^andre$ ^muut$ ^inn[ie]$ ^ostatní$
    ^scattering$ ^independents?$ ^write_ins? ^remainder$"""
)
POSTAL = _words(
    """postal absentee by_mail ^mail$ ^vbm$ early_vot* advance_vot* one_stop provisional
    curbside special_votes? ^overseas pre_poll briefwahl* correspondance correo
    förtidsröst* מעטפות"""
)
CONTEST = _words("office contest ^race$ ^election$ ^year$ ^round$ ^wahl$ scrutin ^tour$ ^cargo$")
SEATS = _words("vote_for ^seats$ magnitude (number|seats)_to_(be_)?(elect|fill)* votes_allowed")
# The rest only suggest settings for a new project.
STATION = _words(
    "^unit$ precinct polling station ^vtd ^booth ^box$ bezirk* gebiet* bureau mesa קלפי"
)
AREA = _words(
    "^state$ ^county constituenc* ^seat$ municipalit* local_authorit* gemeinde gmina commune"
)
CANDIDATE = _words("^option$ ^candidate(_name)?$ ^choice$ ^kandidat$ ^candidato?$")
PARTY = _words("^party ^partei$ ^parti(do)?$ ^liste?$")
VOTES = _words("votes$ ^stimmen$ ^voix$ ^votos$ ^voti$")
TRAIT = _words("age sex gender ethnic* education qualifications? tenure religion")
RACE = _words("white black hisp* latin[oa]s? asian native race")
PEOPLE = _words("^observation$ ^obs_value$ ^freq(uency)?$ ^n$ ^population$ ^persons$ ^estimate$")


@lru_cache(labels.MOST_REMEMBERED)
def _plain(name: str) -> str:
    """`TotalVotes2`, `total_votes2` and `Total.Votes 2` are all `total votes 2`."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)|(?=%)|(?<=%)", " ", name)
    return " ".join(re.findall(r"[^\W_]+|%", labels.key(apart)))


@lru_cache(labels.MOST_REMEMBERED)
def says(words: re.Pattern[str], name: str) -> bool:
    return not name.isdigit() and bool(words.search(_plain(name)))


def says_any(name: str, *vocabularies: re.Pattern[str]) -> bool:
    return any(says(words, name) for words in vocabularies)


def called(names: Iterable[str], *vocabularies: re.Pattern[str]) -> list[str]:
    return [name for name in names if says_any(name, *vocabularies)]
