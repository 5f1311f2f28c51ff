"""One name for each measure, whichever FreeSurfer version or statistics program wrote its column."""

import re
from functools import lru_cache

AGE = "age"  # years
SEX = "sex"  # 1 for male, 0 for female
ETIV = "eTIV"  # the estimated total intracranial volume, in mm³ like every volume
MOCA, MMSE = "MoCA", "MMSE"

_PAIRED = """
    Lateral-Ventricle Inf-Lat-Vent Cerebellum-White-Matter Cerebellum-Cortex Thalamus Caudate Putamen Pallidum
    Hippocampus Amygdala Accumbens-area VentralDC vessel choroid-plexus
"""
_MIDLINE = """
    3rd-Ventricle 4th-Ventricle Brain-Stem CSF WM-hypointensities Optic-Chiasm
    CC_Posterior CC_Mid_Posterior CC_Central CC_Mid_Anterior CC_Anterior
"""
_DESIKAN = """
    bankssts caudalanteriorcingulate caudalmiddlefrontal cuneus entorhinal fusiform inferiorparietal
    inferiortemporal isthmuscingulate lateraloccipital lateralorbitofrontal lingual medialorbitofrontal
    middletemporal parahippocampal paracentral parsopercularis parsorbitalis parstriangularis pericalcarine
    postcentral posteriorcingulate precentral precuneus rostralanteriorcingulate rostralmiddlefrontal
    superiorfrontal superiorparietal superiortemporal supramarginal frontalpole temporalpole transversetemporal
    insula
"""
_DESTRIEUX = """
    G&S_frontomargin G&S_occipital_inf G&S_paracentral G&S_subcentral G&S_transv_frontopol G&S_cingul-Ant
    G&S_cingul-Mid-Ant G&S_cingul-Mid-Post G_cingul-Post-dorsal G_cingul-Post-ventral G_cuneus G_front_inf-Opercular
    G_front_inf-Orbital G_front_inf-Triangul G_front_middle G_front_sup G_Ins_lg&S_cent_ins G_insular_short
    G_occipital_middle G_occipital_sup G_oc-temp_lat-fusifor G_oc-temp_med-Lingual G_oc-temp_med-Parahip G_orbital
    G_pariet_inf-Angular G_pariet_inf-Supramar G_parietal_sup G_postcentral G_precentral G_precuneus G_rectus
    G_subcallosal G_temp_sup-G_T_transv G_temp_sup-Lateral G_temp_sup-Plan_polar G_temp_sup-Plan_tempo
    G_temporal_inf G_temporal_middle Lat_Fis-ant-Horizont Lat_Fis-ant-Vertical Lat_Fis-post Pole_occipital
    Pole_temporal S_calcarine S_central S_cingul-Marginalis S_circular_insula_ant S_circular_insula_inf
    S_circular_insula_sup S_collat_transv_ant S_collat_transv_post S_front_inf S_front_middle S_front_sup
    S_interm_prim-Jensen S_intrapariet&P_trans S_oc_middle&Lunatus S_oc_sup&transversal S_occipital_ant
    S_oc-temp_lat S_oc-temp_med&Lingual S_orbital_lateral S_orbital_med-olfact S_orbital-H_Shaped
    S_parieto_occipital S_pericallosal S_postcentral S_precentral-inf-part S_precentral-sup-part S_suborbital
    S_subparietal S_temporal_inf S_temporal_sup S_temporal_transverse
"""
# Totals, whose definitions changed between versions, and labels that are zero in nearly everyone.
_OTHER_FREESURFER = """
    5th-Ventricle Left-WM-hypointensities Right-WM-hypointensities non-WM-hypointensities Left-non-WM-hypointensities
    Right-non-WM-hypointensities BrainSegVol BrainSegVolNotVent BrainSegVolNotVentSurf lhCortexVol rhCortexVol CortexVol
    lhCerebralWhiteMatterVol rhCerebralWhiteMatterVol CerebralWhiteMatterVol SubCortGrayVol TotalGrayVol MaskVol
    SupraTentorialVol SupraTentorialVolNotVent SupraTentorialVolNotVentVox BrainSegVol-to-eTIV MaskVol-to-eTIV
    lhSurfaceHoles rhSurfaceHoles SurfaceHoles lh_MeanThickness_thickness rh_MeanThickness_thickness
"""


def _thickness(regions: str) -> tuple[str, ...]:
    return tuple(f"{side}_{region}_thickness" for side in ("lh", "rh") for region in regions.split())


SUBCORTICAL_VOLUMES = (
    *(f"{side}-{structure}" for side in ("Left", "Right") for structure in _PAIRED.split()),
    *_MIDLINE.split(),
    ETIV,
)
DESIKAN_THICKNESS = _thickness(_DESIKAN)  # mm
DESTRIEUX_THICKNESS = _thickness(_DESTRIEUX)

# nWBV and ASF are OASIS's normalized whole-brain volume and atlas scaling factor.
OF_THE_SCAN = frozenset(
    (*SUBCORTICAL_VOLUMES, *DESIKAN_THICKNESS, *DESTRIEUX_THICKNESS, *_OTHER_FREESURFER.split(), "nWBV", "ASF")
)
KNOWN = OF_THE_SCAN | {AGE, SEX, MOCA, MMSE, "CDR", "EDUC", "SES"}

_ALSO_CALLED = {
    ETIV: ("EstimatedTotalIntraCranialVol", "IntraCranialVol", "ICV", "TIV"),
    MOCA: ("MoCA total", "MoCA score", "MCATOT"),
    MMSE: ("MMSE total", "MMSE score", "MMSCORE"),
    "EDUC": ("education", "education years", "PTEDUCAT"),
}


def _key(name: str) -> str:
    """R writes a dot for each sign and an X before a digit. FreeSurfer 5 wrote `_and_` for `&`, and 7 drops Proper."""
    name = re.sub(r"^x(?=\d)|[\W_]and[\W_]|[\W_]proper$|\s*[(\[](mm|mm3|mm³)[)\]]$", "", name.strip().casefold())
    return re.sub(r"[\W_]+", "", name).replace("corticalwhitematter", "cerebralwhitematter")


_BY_KEY = {_key(other): name for name in KNOWN for other in (name, *_ALSO_CALLED.get(name, ()))}


@lru_cache(4096)
def canonical(name: str) -> str:
    """A known measure's one name. Any other is put in lower case, with `_` between its words."""
    return _BY_KEY.get(_key(name)) or re.sub(r"[\W_]+", "_", name.casefold()).strip("_")
