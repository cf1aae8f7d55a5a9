export const ZERO_ID = "0".repeat(40);
export const HEADS = "refs/heads/";

export const isObjectId = (text: string) => /^[0-9a-f]{40}$/.test(text);
