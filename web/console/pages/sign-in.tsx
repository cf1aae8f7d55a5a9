import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { isAddress } from "../../../src/api/console-url.ts";
import { MINUTE } from "../../../src/protocol/time.ts";
import icon from "../../shared/icon.svg";
import { spendLink } from "../api.ts";
import { Failure, Heading } from "../parts/states.tsx";
import { signInWithPasskey } from "../passkey.ts";
import { liveQuery, queries, refresh } from "../queries.ts";
import { to, useRoute } from "../route.ts";

/** A link from the terminal opens in another tab, so the page that was asked for is kept where that can read it. */
const WANTED_ITEM = "waybill.wanted";
const WANTED_FOR_MS = 15 * MINUTE;

export function wantedPlace(): string | undefined {
  const [, since, place] = /^(\d+) (#\/.+)$/.exec(localStorage.getItem(WANTED_ITEM) ?? "") ?? [];
  return Date.now() - Number(since) < WANTED_FOR_MS ? place : undefined;
}

function goOn(): void {
  location.replace(wantedPlace() ?? to(""));
  localStorage.removeItem(WANTED_ITEM);
}

/** `error` is why a link did not sign them in. */
export function SignedOut({ error }: { error?: unknown }) {
  const { page, params } = useRoute();
  const place = params.key === undefined ? undefined : to(page, params);
  useEffect(() => {
    if (place) localStorage.setItem(WANTED_ITEM, `${Date.now()} ${place}`);
  }, [place]);
  const signIn = useMutation({
    mutationFn: signInWithPasskey,
    async onSuccess() {
      await refresh();
      if (error === undefined) localStorage.removeItem(WANTED_ITEM);
      else goOn();
    },
  });
  const canUsePasskey = "PublicKeyCredential" in window && !isAddress(location.hostname);
  const failure = signIn.isIdle ? error : signIn.error;
  return (
    <main className="alone card">
      <img src={icon} alt="" width="40" height="40" />
      <Heading title="Sign in to Waybill" />
      {failure != null && <Failure error={failure} />}
      {canUsePasskey ? (
        <button type="button" className="primary" disabled={signIn.isPending} onClick={() => signIn.mutate()}>
          Sign in with a passkey
        </button>
      ) : (
        <p>Passkeys need localhost or an HTTPS name, and a full browser, not one inside a chat app.</p>
      )}
      <p>No passkey here yet? Run this where your identity is, and open its link or scan its code.</p>
      <pre className="block">waybill console --enrol</pre>
      <p className="muted">
        Without <code>--enrol</code>, the link only signs you in.
      </p>
      {error !== undefined && <a href={to("")}>Go to the board, if you are signed in already</a>}
    </main>
  );
}

export function SigningIn({ code }: { code: string }) {
  const { error } = useQuery({
    queryKey: ["sign-in", code],
    staleTime: "static",
    gcTime: 0,
    async queryFn() {
      await spendLink(code);
      const { enrolment_challenge } = await queries.fetchQuery(liveQuery("session", {}));
      if (enrolment_challenge === undefined) goOn();
      else location.replace(to("account"));
      return null;
    },
  });
  return error ? (
    <SignedOut error={error} />
  ) : (
    <main className="alone">
      <Heading title="Signing in…" />
    </main>
  );
}
