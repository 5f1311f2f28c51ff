// Whether chosen files are one study or several.

const CLUTTER = /(^|\/)(\.|__MACOSX\/|(Thumbs\.db|desktop\.ini)$)/i;
const WHOLE_STUDY = /\.(zip|nii|nii\.gz|mgz|mgh|png|jpe?g|tiff?|hdr|img|hdr\.gz|img\.gz)$/i;
const PICTURE = /\.(png|jpe?g|tiff?)$/i;
const PAPERWORK = /\.(csv|tsv|xlsx|txt|md|json|pdf)$/i;
const HALF_OF_PAIR = /\.(hdr|img)(\.gz)?$/i;

// The groups of files that could each be a study, and whether they likely are. `kind` names the task's ScanKind.
export function parts(files, kind) {
  const kept = files.filter(({ path }) => !CLUTTER.test(path));
  const isSlice = (path) => kind === "BRAIN_T1" && PICTURE.test(path); // its tasks take a stack
  const scans = kept.filter(({ path }) => kind === "MEASURES" || !PAPERWORK.test(path));
  if (scans.every(({ path }) => WHOLE_STUDY.test(path))) {
    const groups = grouped(scans, (path) => (isSlice(path) ? path.replace(/\/?[^/]*$/, "") || "Pictures" : path));
    if (groups.length > 1) return { groups, separate: true };
  }
  for (let depth = 1; ; depth++) {
    const groups = grouped(kept, (path) => path.split("/").slice(0, depth).join("/"));
    const isFolder = ({ files }) => files[0].path.split("/").length > depth;
    const isWhole = ({ files: [{ path }] }) => WHOLE_STUDY.test(path) && !isSlice(path);
    // One folder of other files is most often one study, and so are loose DICOM files or FreeSurfer's tables.
    if (groups.length > 1) return { groups, separate: depth === 1 && groups.every((one) => isFolder(one) || isWhole(one)) };
    if (!groups.some(isFolder)) return { groups, separate: false };
  }
}

function grouped(files, place) {
  const groups = Map.groupBy(files, ({ path }) => place(path).replace(HALF_OF_PAIR, ""));
  return [...groups].map(([name, files]) => ({ name: name.split("/").pop(), files }));
}
