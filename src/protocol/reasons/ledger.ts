export const LEDGER_REASONS = {};
