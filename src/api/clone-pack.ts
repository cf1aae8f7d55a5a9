/**
 * `GET clone-pack`, under a remote's git address, answers with this as one line of JSON, then a pack, then its index.
 * The pack holds exactly what `commit` reaches. With no pack to give, the answer is empty.
 */
export interface ClonePackHeading {
  /** The default branch. `commit` is its tip, or lies under its tip. */
  branch: string;
  commit: string;
  pack_bytes: number;
  index_bytes: number;
}
