// One idempotency key for each thing that the user means to do.
//
//   const checkout = action("checkout");
//   const response = await checkout.fetch(url, { method: "POST", body });
//   checkout.reset(); // when the user sets out to do it again
//
// The key lives in sessionStorage until reset(), so a double click, a retry and a
// click after a reload are all the same operation. Send the same body each time.
export function action(name, { attempts = 6, timeout = 60_000 } = {}) {
  const slot = `idempotency-key:${name}`;
  return {
    // Whether it has been sent, perhaps before a reload.
    get sent() {
      return sessionStorage.getItem(slot) !== null;
    },

    reset() {
      sessionStorage.removeItem(slot);
    },

    // Like fetch. If it throws, the operation may have run: call it again, with no reset().
    async fetch(url, init) {
      if (!this.sent) sessionStorage.setItem(slot, crypto.randomUUID());
      const request = new Request(url, init);
      request.headers.set("Idempotency-Key", sessionStorage.getItem(slot));

      for (let attempt = 1; ; attempt++) {
        let pause = 250 * 2 ** (attempt - 1) * (0.5 + Math.random());
        try {
          const signal = AbortSignal.any([request.signal, AbortSignal.timeout(timeout)]);
          const response = await fetch(request.clone(), { signal });
          await response.clone().arrayBuffer(); // a body cut short is a lost reply too
          if (attempt >= attempts || !shouldRetry(response)) return response;
          pause = Math.max(pause, 1000 * response.headers.get("Retry-After") || 0);
        } catch (error) {
          if (attempt >= attempts || request.signal.aborted) throw error;
        }
        await new Promise((resolve) => setTimeout(resolve, pause));
      }
    },
  };
}

function shouldRetry({ headers, status }) {
  const advice = headers.get("X-Should-Retry");
  return advice ? advice === "true" : [408, 429, 502, 503, 504].includes(status);
}
