/** The part in which hooks save the files that lie beside a transcript, such as its sub-agents' transcripts. */
export const COMPANIONS_PART = "history-files.tar";
