// Runs `kernelc lsp` for C++ files, beside any other language server.
"use strict";
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function stop() {
  const old = client;
  client = undefined;
  if (old?.isRunning()) await old.dispose();
}

async function start(watcher, outputChannel) {
  await stop();
  const command = vscode.workspace.getConfiguration("kernelc").get("path");
  client = new LanguageClient(
    "kernelc",
    { command, args: ["lsp"] },
    { documentSelector: [{ scheme: "file", language: "cpp" }], synchronize: { fileEvents: watcher }, outputChannel },
  );
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(`Cannot run '${command} lsp': set kernelc.path to the kernelc program.`);
  }
}

exports.activate = (context) => {
  const watcher = vscode.workspace.createFileSystemWatcher("**/{compile_commands.json,*.h,*.hh,*.hpp,*.hxx}");
  const outputChannel = vscode.window.createOutputChannel("kernelc");
  let started = Promise.resolve();
  const restart = () => (started = started.then(() => start(watcher, outputChannel)));
  const showCuda = ({ document, selection }) =>
    vscode.commands
      .executeCommand("kernelc.showCuda", document.uri.toString(), selection.active.line)
      .then(undefined, (error) => vscode.window.showErrorMessage(error.message));
  context.subscriptions.push(
    watcher,
    outputChannel,
    vscode.commands.registerCommand("kernelc.restart", restart),
    vscode.commands.registerTextEditorCommand("kernelc.showCudaHere", showCuda),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("kernelc.path") && restart()),
  );
  return restart();
};

exports.deactivate = stop;
