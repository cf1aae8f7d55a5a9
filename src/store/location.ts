export const isDatabaseUrl = (location: string) => /^postgres(ql)?:\/\//.test(location);

export const isJsonLedger = (location: string) => !isDatabaseUrl(location) && /\.json$/i.test(location);
