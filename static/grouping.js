// Whether chosen files are one study or several.

const CLUTTER = /(^|\/)(\.|__MACOSX\/|(Thumbs\.db|desktop\.ini)$)/i;
const WHOLE_STUDY = /\.(zip|nii|nii\.gz|mgz|mgh|png|jpe?g|tiff?|hdr|img|hdr\.gz|img\.gz)$/i;
const HALF_OF_PAIR = /\.(hdr|img)(\.gz)?$/i;

// The files and folders at the first level that has several, and whether each is likely a study of its own.
export function parts(files) {
  const kept = files.filter(({ path }) => !CLUTTER.test(path));
  for (let depth = 1; ; depth++) {
    const named = ({ path }) => path.split("/").slice(0, depth).join("/").replace(HALF_OF_PAIR, "");
    const groups = [...Map.groupBy(kept, named)].map(([name, files]) => ({ name: name.split("/").pop(), files }));
    const isFolder = ({ files }) => files[0].path.split("/").length > depth;
    if (groups.length > 1) {
      // One folder is most often one study, and so are loose DICOM files or FreeSurfer's tables.
      return { groups, separate: depth === 1 && groups.every((one) => isFolder(one) || WHOLE_STUDY.test(one.files[0].path)) };
    }
    if (!groups.some(isFolder)) return { groups, separate: false };
  }
}
