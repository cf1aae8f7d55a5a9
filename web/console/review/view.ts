import { createContext, useContext } from "react";

/** How far a reader has opened a file. The list keeps it, since a file that scrolls away is no longer drawn. */
export interface Opening {
  lines?: number;
  isOpen?: boolean | undefined;
  /** By the index of a gap between hunks: how many of its lines are shown. */
  gaps?: Record<number, number>;
}

/** The effect whose files are being read. */
export interface Subject {
  id: string;
  action: string;
  /** The receipt of its landing, if it is being read afterwards. Then there is nothing to approve or comment on. */
  landed?: number;
}

export const SubjectContext = createContext<Subject>({ id: "", action: "" });

export const useSubject = () => useContext(SubjectContext);
