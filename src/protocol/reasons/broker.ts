export const BROKER_REASONS = {};
