"""What kind of MR image a series is, from its name and its timing."""

from dataclasses import dataclass

from inference.reading.wording import terms, words
from inference.scans import Weighting

LOCALIZER = "a localizer (scout)"
DIFFUSION = "a diffusion (DWI) series"

# Whatever else the name says, these are not pictures of the whole anatomy.
_PURPOSES = {
    LOCALIZER: terms("""scout locali[sz] loc_ survey (3|three|tri)_?pl(ane)?_ aahead aascout smartbrain reperage pilot_
        topogram calibration asset_cal ref_?scan"""),
    DIFFUSION: terms("[esd]?dwi dti dki_ diff_ diffusion difusion [ed]?adc_ tracew? colfa_ ep_b re_b[0-9] resolve_"),
    "a perfusion series": terms("p?c?asl_ pasl_ dsc_ pwi_ perf_ perfusion r?cb[fv]_"),
    "an angiogram": terms("([23]d)?tof mr[av]_ angio mip_"),
    "a susceptibility (SWI) series": terms("swip?_ swan_ swi[23]d veno_?bold minip_ qsm_"),
    "a computed map": terms("""field_?map fmap_ b[01]_?map (t1|t2|t2star|r2)_?map phase_map pha_ subtract seg_ aseg_
        aparc segmentation (brain)?mask_ labels?_ dseg_"""),
    "a screen capture": terms("screen_?(save|shot) projection_image posdisp"),
}
# These words also turn up in the names of anatomical scans that belong to a functional study.
_FUNCTIONAL = terms("bold_ (rs)?fmri func_ resting epfid epse epi_ ep2d")

_WEIGHTINGS = {
    Weighting.T1: terms(r"""([sve]|[23]d)?t1(?!\d) mp2?_?rage memp?rage (ir)?f?spgr bravo tfl(3d|_) tfe_ efgre3d
        vibe_ thrive_ lava_"""),
    Weighting.FLAIR: terms(r"\w*flair dark_?fluid da_fl_"),
    Weighting.T2: terms(r"([sve]|[23]d)?t2(?!\d) stir_ ciss_ fiesta haste_ ssfse_"),
    Weighting.PD: terms("pdw?_ dp_ proton_?density"),
}
_HALF_OF_MP2RAGE = terms("inv_?[12]_")
_WITH_CONTRAST = terms(r"""post_ post_?(con|gad|gd|km) pos_(con|gad|gd) plus_c_ c_plus_ gd_ gad km_ ce_ mdc_ contrast
        kontrast t1w?_?(c|ce|gd)_ dotarem \w*(造影|增强)""")
_WITHOUT_CONTRAST = terms("pre_ pre_?(con|gad|gd|km) w_?o_ without non?_?(con|gad|gd) nativ sans_ sin_ sem_ senza ohne")
_NO_AGENT = terms("$ none_ no_ n_ n_a_ na_ nil_ 0_ keine?_ nein_ non_ unknown_")


@dataclass(frozen=True)
class Timing:
    """In milliseconds, and 0 where unknown."""

    repetition: float
    echo: float
    inversion: float
    gradient_echo: bool


def named_purpose(name: str) -> str:
    """What a series is, if its name shows that it is not an anatomical scan."""
    text = words(name)
    for purpose, pattern in _PURPOSES.items():
        if pattern.search(text):
            return purpose
    is_functional = _FUNCTIONAL.search(text) and named_weighting(name) is Weighting.UNKNOWN
    return "a functional (BOLD) series" if is_functional else ""


def named_weighting(name: str) -> Weighting:
    return weighting_of(name, Timing(0, 0, 0, gradient_echo=False), agent="")


def weighting_of(name: str, timing: Timing, agent: str) -> Weighting:
    """The name decides where it is clear, and the timing where it is not. `agent` is the contrast agent's tag."""
    text = words(name)
    if _HALF_OF_MP2RAGE.search(text):
        return Weighting.UNKNOWN
    named = [weighting for weighting, pattern in _WEIGHTINGS.items() if pattern.search(text)]
    timed = _timed_weighting(timing)
    if Weighting.T1 in named and Weighting.T2 not in named:  # "T1 FLAIR" is a T1
        weighting = Weighting.T1
    elif Weighting.FLAIR in named:
        weighting = Weighting.FLAIR
    elif len(named) == 1 and timed in (Weighting.T1, Weighting.UNKNOWN):  # the echoes of a dual echo share a name
        weighting = named[0]
    else:
        weighting = timed
    # An agent is often entered for the whole examination, so a name that says "before contrast" overrules it.
    enhanced = _WITH_CONTRAST.search(text) or not _NO_AGENT.match(words(agent))
    if weighting is Weighting.T1 and enhanced and not _WITHOUT_CONTRAST.search(text):
        return Weighting.T1_CONTRAST
    return weighting


def _timed_weighting(timing: Timing) -> Weighting:
    if timing.repetition <= 0 or timing.echo <= 0:
        return Weighting.UNKNOWN
    if timing.echo >= 60:
        return Weighting.FLAIR if timing.inversion >= 1400 else Weighting.T2
    if timing.gradient_echo:
        return Weighting.T1 if timing.echo < 13 else Weighting.T2
    if timing.inversion >= 300 or (timing.repetition <= 1000 and timing.echo <= 30):
        return Weighting.T1
    if timing.echo < 5:  # too short for a spin echo: an MPRAGE that lost its other tags
        return Weighting.T1
    if timing.inversion >= 100:  # STIR
        return Weighting.T2
    return Weighting.PD if timing.repetition >= 1500 else Weighting.UNKNOWN
