export const GIT_REASONS = {};
