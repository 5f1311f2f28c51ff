"""Which part of the body, and which view of it, a series' tags name. A word that is not known names nothing."""

from inference.reading.candidates import View
from inference.reading.wording import terms, words

HEAD = "head"
CHEST = "chest"

# The neck is absent on purpose: head coils reach it, and scanners then tag brain scans with it.
_REGIONS = {
    HEAD: terms(r"""head brain skull cran[ei] cerebr cerveau encefal encephal kopf scha?e?del gehirn hirn hersen hoofd
        tete_ cabeza cabeca testa_ hjarn hjern glow mozg beyin pituitar hypophys sella_ orbit iac_ hippocamp
        голов череп \w*[头頭脑腦脳뇌]"""),
    CHEST: terms(r"""chest thorax torax torace lung pulmo poumon polmon cxr_ heart cardiac klatk akciger keuhko
        грудная_клет грудной_клет огк_ легки \w*(胸部|胸片|肺|흉부)"""),
    "abdomen": terms(r"abd_ abdom addome kub_ liver leber kidney renal pancrea mrcp \w*腹部"),
    "pelvis": terms("pelvi becken bassin bacino prostat uterus rectum"),
    "spine": terms(r"[ctls]{0,2}spine_ lumba[rl] lombair sacrum wirbel [hbl]ws_ rachi[sd] columna_ coluna_ \w*椎"),
    "hip": terms("hips?_ hu?e?fte_ hanche cadera"),
    "knee": terms(r"knee knie genou rodilla ginocchio joelho \w*膝"),
    "shoulder": terms("shoulder schulter epaule hombro spalla clavic scapula"),
    "extremity": terms("""extremit (up|low)_?exm arm_ forearm humerus elbow wrist hands?_ finger thumb legs?_ thigh
        femur tibia ankle foot_ toes?_ calcaneus"""),
    "breast": terms("breast mamm[ao]"),
    "jaw": terms("jaw_ mandib tmj_ dental teeth"),
}

_VIEWS = {
    View.OTHER: terms(r"""lat_ latera ll_ rl_ [lr]ld_ [lr][lap]o_ obl decub seitl profil perfil lordo swimmer боков
        \w*[侧側]"""),
    View.PA: terms("p_?a_ postero_?anterior"),
    View.AP: terms("a_?p_ antero_?posterior"),
}


_TILTED = terms("obl decub lordo")  # these qualify a frontal view, as in "AP oblique"


def named_regions(*texts: str) -> frozenset[str]:
    """The regions in the first text that names any. Give the most specific text first."""
    for text in map(words, texts):
        if found := frozenset(region for region, pattern in _REGIONS.items() if pattern.search(text)):
            return found
    return frozenset()


def named_view(*texts: str) -> View:
    """The view in the first text that names just one. "PA and lateral" describes the order, not the film."""
    for text in map(words, texts):
        found = [view for view, pattern in _VIEWS.items() if pattern.search(text)]
        if len(found) == 1:
            return found[0]
        if View.OTHER in found and _TILTED.search(text):
            return View.OTHER
    return View.UNKNOWN
