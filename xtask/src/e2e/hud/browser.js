// Plays one scenario in Chromium. Any script error, dialog or request to another origin fails it.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const { URL } = require("node:url");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const setting = JSON.parse(process.argv[2]);
const origin = new URL(setting.link).origin;
const home = process.env.HOME;
const RULE_FILE = `${home}/.jarvis/projects/web/rules/web-fetch-001.md`;
const EMPTY_PAGES = {
  now: "/",
  ask: "/ask",
  knowledge: "/knowledge",
  context: "/knowledge/context",
  search: "/knowledge/search?q=cents",
  inbox: "/knowledge/inbox",
  history: "/knowledge/history",
  file: "/knowledge/file?path=absent.md",
  cost: "/cost",
  session: "/cost/session?id=5c030002",
  work: "/work",
  task: "/work/task?id=1",
  wave: "/work/wave?id=W1",
  experiment: "/work/experiment?id=E1",
  ticket: "/work/ticket?id=Q2",
  ledger: "/ledger",
  capabilities: "/capabilities",
};
const FULL_PAGES = {
  ...EMPTY_PAGES,
  knowledge: "/knowledge?scope=web",
  context: "/knowledge/context?project=web&path=src/App.tsx",
  inbox: "/knowledge/inbox?name=tidy-notes",
  file: `/knowledge/file?path=${RULE_FILE}`,
  plan: "/work/task?id=2",
};

const jarvis = (...words) => JSON.parse(execFileSync("jarvis", [...words, "--json"], { encoding: "utf8" }));
const see = (within, text) => within.getByText(text).locator("visible=true").first().waitFor();
const button = (within, name) => within.getByRole("button", { name, exact: true });

async function visit(page, path) {
  await page.goto(origin + path);
  await page.locator(".awaited").first().waitFor({ state: "detached" });
}

/** Marks the document, and returns a check that it has not been loaded again. */
async function pin(page) {
  await page.evaluate("window.pinned = true");
  return async () => assert(await page.evaluate("window.pinned"), "the page was loaded again");
}

async function survey(page, pages, kind) {
  const faults = [];
  for (const [name, path] of Object.entries(pages)) {
    await visit(page, path);
    await page.evaluate(axe.source);
    assert(await button(page, "Stop").isVisible(), `${path} has no Stop`);
    for (const [look, colorScheme, width] of [["light", "light", 1280], ["dark", "dark", 1280], ["narrow", "light", 360]]) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 800 });
      await page.screenshot({ path: `${setting.screenshots}/${kind}-${name}-${look}.png`, fullPage: true });
      if (look === "dark") await page.evaluate("document.querySelectorAll('details').forEach((part) => (part.open = true))");
      const { violations } = await page.evaluate("axe.run({resultTypes: ['violations']})");
      const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
      faults.push(...serious.map(({ id, nodes }) => `${path} (${look}): ${id} at ${nodes[0].target}: ${nodes[0].failureSummary}`));
      if ((await page.evaluate("document.documentElement.scrollWidth")) > width) faults.push(`${path} (${look}) scrolls sideways`);
      await page.evaluate("document.querySelectorAll('details').forEach((part) => (part.open = false))");
    }
  }
  assert.deepEqual(faults, []);
}

const scenarios = {
  full: (page) => survey(page, FULL_PAGES, "full"),
  empty: (page) => survey(page, EMPTY_PAGES, "empty"),

  async approval(page) {
    await see(page, "Nothing waits on you.");
    const stayed = await pin(page);
    jarvis("task", "new", "Make the cart's test pass");
    const request = page.locator("#waiting article");
    await see(request, "check: node --test");
    assert.equal(jarvis("task", "show", "1").state, "planned");
    await button(request, "Approve").click();
    await see(page.locator("#tasks"), "Task 1");
    await stayed();

    await page.locator("#tasks a").click();
    await see(page.locator("#log"), "half-way");
    const watched = await pin(page);
    await see(page.locator("#diff"), "sum + price");
    fs.writeFileSync(`${jarvis("task", "show", "1").worktree}/go`, "");
    await see(page.locator("#standing"), "completed");
    await see(page.locator("#criteria"), "its check passed");
    await watched();
  },

  async stop(page) {
    await visit(page, "/work/task?id=1");
    await see(page.locator("#log"), "sleep 641");
    const isRunning = () => fs.existsSync(`/proc/${process.env.RUNNING}`);
    assert(isRunning());
    await button(page, "Stop").click();
    await see(page, "Everything is stopped.");
    await see(page.locator("#standing"), "jarvis stop");
    assert(!isRunning(), "the command lives");
    await button(page, "Resume").click();
    await see(page.locator("#standing"), "completed");
  },

  async talk(page) {
    await visit(page, "/ask");
    const status = page.locator("#talking");
    await button(page, "Hold to talk").hover();
    await page.mouse.down();
    await see(status, "Listening");
    // The recording takes as long to play as it is.
    await page.waitForTimeout(4000);
    await page.mouse.up();
    await see(status, "Speaking");
    await see(page.locator("#turns"), "Nothing waits on you.");
    await see(status, /Heard: .*status/i);
    await page.screenshot({ path: `${setting.screenshots}/talk.png` });
    await button(page, "Mute").click();
    await button(page, "Hold to talk").waitFor({ state: "detached" });
    assert.equal(jarvis("listen", "--status").muted, true);
  },

  async chat(page) {
    await page.getByRole("link", { name: "Ask", exact: true }).click();
    await page.getByLabel("Project").selectOption("shop");
    await page.locator("#say[data-input*=shop]").waitFor();
    const [stayed, field, turns] = [await pin(page), page.getByLabel("What you want"), page.locator("#turns")];
    const say = async (words) => (await field.fill(words), field.press("Enter"));
    await say("write my list");
    await see(turns, setting.markup);
    assert(!fs.existsSync(`${home}/shop/notes`), "it wrote before it was allowed to");
    assert.equal(await page.locator("#made, main img").count(), 0);
    await button(turns, "Allow once").click();
    await see(turns, "list.txt now holds");
    await button(turns, "End this request").waitFor({ state: "detached" });

    await say("why is the sky blue?");
    await see(turns, "Light is scattered.");
    await page.screenshot({ path: `${setting.screenshots}/chat-working.png` });
    await button(turns, "End this request").click();
    await see(turns, "Stopped. Nothing more");
    assert.equal(jarvis("status").stopped, false);

    await say("delete my list");
    await button(turns, "Reject").waitFor();
    await stayed();
    await survey(page, { ask: "/ask?project=shop" }, "chat");
    await button(turns, "Reject").click();
    await button(turns, "Allow once").waitFor({ state: "detached" });
    assert.deepEqual(await turns.locator(".tag").allTextContents(), ["had to ask", "done", "had to ask"]);
  },

  async editing(page) {
    const context = await page.context().newPage();
    await visit(context, "/knowledge/context?project=web");
    await context.getByRole("textbox", { name: "Path" }).fill("src/App.tsx");
    await see(context, "only through api/client.ts");
    await see(context.locator("#budget"), "of 60.0 KB");
    const stayed = await pin(context);

    await visit(page, "/knowledge?scope=web");
    await page.getByText("Fetch through the API client").first().click();
    await page.getByRole("link", { name: "web-fetch-001.md" }).click();
    const [editor, before] = [page.getByLabel("The file's text"), fs.readFileSync(RULE_FILE, "utf8")];
    await editor.fill(before.replace("WEB-FETCH-001", "SHOP-MONEY-001"));
    await button(page, "Save").click();
    await see(page, "is also the ID of the rule");
    assert.equal(fs.readFileSync(RULE_FILE, "utf8"), before);

    const mine = before.replace("api/client.ts", "api/gateway.ts");
    await editor.fill(mine);
    await editor.press("Control+s");
    await see(page, "It is saved.");
    await see(context, "only through api/gateway.ts");
    await stayed();
    await see(page.locator("#history"), "Edit projects/web/rules/web-fetch-001.md");

    await editor.fill(`${mine}- Owner: me\n`);
    fs.writeFileSync(RULE_FILE, `${mine}- Reason: theirs\n`);
    await button(page, "Save").click();
    await see(page, "so nothing was written");
    await see(page, "now reads as below");
    assert.equal(await editor.inputValue(), `${mine}- Owner: me\n`);
    await editor.fill(`${mine}- Reason: theirs\n- Owner: me\n`);
    await button(page, "I have merged it").click();
    await button(page, "Save").click();
    await page.getByText("so nothing was written").waitFor({ state: "detached" });
    assert.equal(fs.readFileSync(RULE_FILE, "utf8"), `${mine}- Reason: theirs\n- Owner: me\n`);
  },

  async markup(page) {
    const issue = jarvis("task", "list").tasks.at(-1).id;
    for (const [path, place] of [
      ["/knowledge?scope=api", "#rules summary"],
      [`/knowledge/file?path=${home}/.jarvis/projects/api/rules/api-markup-001.md`, "#editor textarea"],
      ["/knowledge/context?project=api", "#context"],
      ["/knowledge/inbox?name=tidy-notes", "#item"],
      ["/work/task?id=1", "#log"],
      ["/work/task?id=1", "#diff"],
      [`/work/task?id=${issue}`, "h1"],
      ["/work", "#tasks"],
      ["/work/ticket?id=Q2", "#stdout"],
      ["/ledger", "#entries"],
      ["/", "#waiting"],
    ]) {
      await visit(page, path);
      // The first drawing is the browser's parser's, and the second the script's.
      for (const step of ["null", "refresh()"]) {
        await page.evaluate(step);
        assert((await page.locator(place).allTextContents()).join().includes(setting.markup), `${path} lacks the text in ${place}`);
        assert.equal(await page.locator("#made, main img").count(), 0, `${path} has made an element of it`);
      }
    }
  },

  async keyboard(page) {
    const reach = async (target) => {
      await target.waitFor();
      for (let presses = 0; !(await target.evaluate((node) => node.matches(":focus"))); presses += 1) {
        assert(presses < 150, `Tab never reaches ${target}`);
        await page.keyboard.press("Tab");
      }
      await target.and(page.locator(":not([aria-disabled])")).waitFor();
    };
    const press = async (target) => (await reach(target), page.keyboard.press("Enter"));
    await press(button(page, "Approve once"));
    await button(page, "Approve once").waitFor({ state: "detached" });
    await press(button(page.locator("article", { hasText: "Task 2" }), "Reject"));
    await see(page.locator("#stuck-2"), "rejected");
    assert.deepEqual(jarvis("log").entries.filter(({ kind }) => kind === "answer").slice(-2).map(({ approved }) => approved), [true, false]);

    await visit(page, "/knowledge?scope=api");
    await press(page.getByText("Add a rule"));
    await reach(page.locator("#add-rule [name=id]"));
    for (const [text, key] of [["API-NEW-001", "Tab"], ["New", "Tab"], ["handlers are small.", "Enter"]]) {
      await page.keyboard.type(text);
      await page.keyboard.press(key);
    }
    await see(page.locator("#rules"), "API-NEW-001");
    await visit(page, "/knowledge/inbox?name=tidy-notes");
    await press(button(page, "Accept exactly this"));
    await see(page, "The inbox is empty.");
    assert(jarvis("skill", "list").skills.some(({ name }) => name === "tidy-notes"));

    await visit(page, "/ledger");
    await see(page.locator(".source"), "jarvis log");
    assert.equal(await page.locator(".stale").count(), 0);
    const { pid, stages } = jarvis("serve", "--status");
    const frozen = [pid, stages.find(({ name }) => name === "hud").pid];
    frozen.forEach((id) => process.kill(id, "SIGSTOP"));
    await see(page, "Jarvis does not answer");
    await page.locator(".stale").waitFor();
    await page.screenshot({ path: `${setting.screenshots}/stale.png` });
    frozen.reverse().forEach((id) => process.kill(id, "SIGCONT"));
    await page.locator(".stale").waitFor({ state: "detached" });
  },
};

async function main() {
  const args = ["--disable-quic", "--disable-background-networking", "--disable-component-update"];
  if (setting.scenario === "talk") {
    const recording = `--use-file-for-fake-audio-capture=${home}/spoken.wav%noloop`;
    args.push("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream", recording);
  }
  const browser = await chromium.launch({ executablePath: setting.chromium, args, env: { HOME: home, PATH: "/usr/bin:/bin" } });
  const [context, faults] = [await browser.newContext({ viewport: { width: 1280, height: 800 } }), []];
  context.setDefaultTimeout(60000);
  context.on("weberror", (error) => faults.push(error.error().message));
  context.on("dialog", (dialog) => (faults.push(`a dialog: ${dialog.message()}`), dialog.dismiss()));
  context.on("request", (request) => request.url().startsWith(`${origin}/`) || faults.push(`a request for ${request.url()}`));
  context.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  const page = await context.newPage();
  try {
    await page.goto(setting.link);
    await page.waitForURL(`${origin}/`);
    await scenarios[setting.scenario](page);
    assert.deepEqual(faults, []);
  } catch (error) {
    await page.screenshot({ path: `${setting.screenshots}/failed-${setting.scenario}.png`, fullPage: true });
    throw error;
  } finally {
    await browser.close();
  }
}

main();
