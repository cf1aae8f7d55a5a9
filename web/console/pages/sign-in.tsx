import { useQuery } from "@tanstack/react-query";
import icon from "../../shared/icon.svg";
import { signIn } from "../api.ts";
import { Failure, Heading } from "../parts/states.tsx";
import { liveQuery, queries } from "../queries.ts";
import { to } from "../route.ts";

export function SignedOut({ error }: { error?: unknown }) {
  return (
    <main className="alone card">
      <img src={icon} alt="" width="40" height="40" />
      <Heading title="Sign in to Waybill" />
      {error !== undefined && <Failure error={error} />}
      <p>Run this where your identity is, and open the link that it prints.</p>
      <pre className="block">waybill console</pre>
      <p className="muted">
        Add <code>--enrol</code> the first time, to set up a passkey for approving.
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
      await signIn(code);
      const { enrolment_challenge } = await queries.fetchQuery(liveQuery("session", {}));
      location.replace(to(enrolment_challenge === undefined ? "" : "account"));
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
