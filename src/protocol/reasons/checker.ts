export const CHECKER_REASONS = {};
