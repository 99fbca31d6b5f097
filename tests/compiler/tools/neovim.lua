-- Deletes a `[k]` from the open file, waits for the error, applies its fix, and saves.
local function diagnostics() return vim.diagnostic.get(0) end

local function main()
  local client = vim.lsp.start_client({ name = "kernelc", cmd = { vim.env.KERNELC, "lsp" } })
  vim.lsp.buf_attach_client(0, client)
  vim.cmd([[silent %s/wi\[k\]/wi/]])
  assert(vim.wait(120000, function() return #diagnostics() > 0 end), "no diagnostic came")
  local found = diagnostics()[1]
  local line = vim.api.nvim_buf_get_lines(0, found.lnum, found.lnum + 1, true)[1]
  io.stdout:write(("%s at '%s'\n"):format(found.code, line:sub(found.col + 1, found.end_col)))

  vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
  vim.ui.select = function(actions, _, choose) choose(actions[1]) end
  vim.lsp.buf.code_action()
  assert(vim.wait(120000, function() return #diagnostics() == 0 end), "the fix did not clear it")
  vim.cmd("silent write")
end

local worked, why = pcall(main)
if not worked then io.stdout:write(why) end
vim.cmd(worked and "quitall" or "cquit")
