import { Body, Controller, Get, HttpCode, Param, Patch, Post, Req } from '@nestjs/common';
import { Access, type Request } from './access';
import { parseReset, parseSystemPatch } from './requests';
import { system, systemCollection } from './resources';

@Controller('redfish/v1/Systems')
export class SystemsController {
  constructor(private readonly access: Access) {}

  @Get()
  async list(@Req() request: Request): Promise<object> {
    return systemCollection(
      this.access.machines(await this.access.identify(request)).map(({ machine }) => machine),
    );
  }

  @Get(':id')
  async get(@Req() request: Request, @Param('id') id: string): Promise<object> {
    const bmc = await this.access.one(request, id);
    return system(bmc.machine, await bmc.power(), bmc.boot);
  }

  @Patch(':id')
  @HttpCode(204)
  async patch(
    @Req() request: Request,
    @Param('id') id: string,
    @Body() body: unknown,
  ): Promise<void> {
    const bmc = await this.access.one(request, id);
    return bmc.changeBoot(parseSystemPatch(body, bmc.machine));
  }

  @Post(':id/Actions/ComputerSystem.Reset')
  @HttpCode(204)
  async reset(
    @Req() request: Request,
    @Param('id') id: string,
    @Body() body: unknown,
  ): Promise<void> {
    return (await this.access.one(request, id)).act(parseReset(body));
  }
}
